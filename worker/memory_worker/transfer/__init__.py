"""Moving whole sessions between files and the stores."""
