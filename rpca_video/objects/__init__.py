"""From masks to answers: blobs, tracks with lasting ids, zones and events."""
