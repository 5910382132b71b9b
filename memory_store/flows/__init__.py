"""Steps that span both stores. A message travels: append, archive, publish, read; and erase."""
