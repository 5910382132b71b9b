"""The typed documents of sessions and users."""

import bson
import pytest

from memory_store.errors import Damaged
from memory_store.storage.mongo.changes import RecordChanges, SessionChanges, UserChanges
from memory_store.storage.mongo.documents import SessionDoc, UserDoc, _stored_fields
from memory_store.storage.mongo.session_parts import Ancestor, Unshown


@pytest.mark.parametrize(("document", "changes"), [(SessionDoc, SessionChanges), (UserDoc, UserChanges)])
def test_changes_name_every_field(document, changes):
    """A deletion clears the fields that `SessionChanges` names, so one that it lacked would survive."""
    names = {name for _, name, _ in _stored_fields(document).values()}
    assert changes.__optional_keys__ == (names - {"revision"}) | RecordChanges.__optional_keys__


def test_each_field_is_read_into_its_part():
    stored = {"lineage": [Ancestor("k", 1, 7)], "unshown": Unshown(2, 4), "revision": 4, "deleted": 2**50}
    doc = SessionDoc.read("key", bson.decode(bson.encode(stored | {"struck": [(1, 2)]})))
    assert (doc.fork.lineage[0].last, doc.shown_revision) == (7, 2)
    assert (doc.erasure.deleted, doc.erasure.deleted_ranges) == (2**50, [(1, 2)])


def test_a_field_of_another_shape_is_damage_and_is_left_out_of_a_salvage():
    stored = {"lineage": [["k", 1]], "last_seq": 5}
    with pytest.raises(Damaged, match="lineage"):
        SessionDoc.read("key", stored)
    doc = SessionDoc.read("key", stored, salvage=True)
    assert (doc.fork.lineage, doc.last_seq) == ([], 5)
