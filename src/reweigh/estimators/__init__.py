"""One pure function for each formula."""
