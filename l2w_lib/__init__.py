"""Learn2Weight."""
