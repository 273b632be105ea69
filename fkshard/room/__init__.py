"""What game code touches. Import its public names from `fkshard`."""
