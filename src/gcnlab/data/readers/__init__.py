"""One module for each graph format. Each gives a `RawGraph`, and none cleans or encodes."""
