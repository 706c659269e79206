"""One module for each file format. `detection.FORMATS` lists them."""
