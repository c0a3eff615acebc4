"""The parts of a genetic algorithm that several strategies use."""
