"""The first step of reading: a file's items, whatever holds them."""

from vidcap.corpus.containers.delimited import delimited_listing
from vidcap.corpus.containers.trees import json_listing, parquet_listing
from vidcap.corpus.containers.workbook import workbook_listings
from vidcap.corpus.document import Document
from vidcap.corpus.listing import Listing, Wanted


def listings(document: Document, wanted: Wanted) -> list[Listing]:
    if document.is_workbook:
        return workbook_listings(document, wanted)
    if document.is_parquet:
        return [parquet_listing(document)]
    with document.within_depth():
        return [(delimited_listing if document.json is None else json_listing)(document, wanted)]
