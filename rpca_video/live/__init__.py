"""A camera, URL, pipe or file separated as it plays, and recorded until it is stopped."""
