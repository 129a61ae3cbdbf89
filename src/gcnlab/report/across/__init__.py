"""The tables, conclusion and page of a study of several data sets."""
