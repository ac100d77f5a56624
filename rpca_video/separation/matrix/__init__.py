"""The methods that hand a whole pixels x frames matrix to a solver."""
