"""The compact background model that the default and the online method share."""
