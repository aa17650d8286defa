"""The first step of reading: a file's records, whatever holds them."""

from vidcap.corpus.containers.base import Request, Table
from vidcap.corpus.containers.delimited import delimited_table
from vidcap.corpus.containers.trees import json_table, parquet_table
from vidcap.corpus.containers.workbook import workbook_tables
from vidcap.corpus.document import Document


def tables(document: Document, request: Request) -> list[Table]:
    if document.is_workbook:
        return workbook_tables(document, request)
    if document.is_parquet:
        return [parquet_table(document)]
    if document.json is not None:
        with document.within_depth():
            return [json_table(document, request)]
    return [delimited_table(document, request)]
