"""What stands behind lazy arrays: their graphs, and the requests that compute them."""
