"""Files and frames as columns of cells that know where they came from."""
