"""Any Gymnasium or PettingZoo environment as a world: `python -m callboard.bridge --help`."""
