"""Writes spaCy's DocBin format."""

import pickle
from typing import BinaryIO

from spacy.tokens import DocBin

from ..doc_copies import build_mergeable_doc_bin
from ..record import RowUnit
from .json import encode_json_line
from .tagged import TaggedRecord, Writer


class DocBinWriter(Writer):
    """Buffers all Docs in memory, because a DocBin is compressed as a whole."""

    def __init__(self, file: BinaryIO, each: RowUnit) -> None:
        super().__init__(file, each)
        self._docs = DocBin(store_user_data=True)

    @staticmethod
    def render(tagged: TaggedRecord) -> bytes:
        if tagged.record.fields or tagged.record.rows or tagged.has_source_fields:
            # JSON is used because MessagePack cannot store integers over 64 bits.
            fields = encode_json_line(tagged.build_fields())
            tagged.doc.user_data["fields"] = fields.decode()
        # Pickling the DocBin itself would call its much slower `to_bytes`.
        return pickle.dumps(vars(build_mergeable_doc_bin(tagged.doc)))

    def write(self, rendered: list[bytes]) -> None:
        doc_bin = DocBin()
        for data in rendered:
            vars(doc_bin).update(pickle.loads(data))
            self._docs.merge(doc_bin)

    def close(self) -> None:
        self.file.write(self._docs.to_bytes())
