"""Learn2Weight+, our own method and not the paper's: the weights change word by word."""
