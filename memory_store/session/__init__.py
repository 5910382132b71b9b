"""What happens to a session across both stores. A message travels: append, archive, rebuild, read; erase."""
