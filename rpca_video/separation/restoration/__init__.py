"""Missing pixels for the methods `auto` and `online`, which themselves see only whole frames."""
