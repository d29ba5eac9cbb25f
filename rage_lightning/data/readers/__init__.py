"""One reader per file layout. Each returns a `Corpus`."""
