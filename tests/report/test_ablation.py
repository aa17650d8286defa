from tests.report.examples import clip_file, score_file, scores, system
from vidcap.files.formats import read_tsv
from vidcap.report.ablation import Fold, write_ablation


def test_the_table_has_gains_on_the_first_row_and_each_folds_own_copies(tmp_path):
    def fold(name, written, held_out):
        train = clip_file(tmp_path / f"{name}.train", {"other": written}, "train")
        return Fold(train, clip_file(tmp_path / name, {id: ["x"] for id in held_out}))

    folds = [fold("0", ["A dog runs."], ["v0", "v1"]), fold("1", ["a cat sits"], ["v2", "v3"])]
    same = ["a dog runs"] * 4
    varied = ["a dog runs", "a dog sits", "a cat sits", "a cat sits"]
    systems = {
        "plain": system(scores([0.1, 0.2, 0.3, 0.4], None, same, (True, False, False, False))),
        "better": system(scores([0.2, 0.3, 0.4, 0.5], None, varied, (True,) * 4)),
    }
    table, tests = tmp_path / "table", tmp_path / "tests"
    write_ablation(
        score_file(tmp_path / "scores", systems), dict.fromkeys(systems, folds), table, tests
    )

    columns = ("CIDEr-D", "gain", "gain_low", "gain_high", "unentailed", "copied", "distinct")
    plain, better = read_tsv(table)
    assert [plain[each] for each in columns] == ["25.00", "NA", "NA", "NA", "75.00", "50.00", "1"]
    assert [better[each] for each in columns] == ["35.00", *["10.00"] * 3, "0.00", "75.00", "3"]
    assert 10 <= float(plain["low"]) < 25 < float(plain["high"]) <= 40
    paired = {row["metric"]: row["value"] for row in read_tsv(tests) if row["versus"] == "plain"}
    assert (paired["unentailed"], paired["copied"]) == ("-75.00", "25.00")
