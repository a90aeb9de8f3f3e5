"""What goes beyond the paper: Learn2Weight+, Sample Shielding, and attackers that no defense has met."""
