"""Search by listing: a space hands over its graphs in batches, and any scorer ranks them."""
