"""Tables as people save them, and the phenotypes read from them."""
