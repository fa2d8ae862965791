"""A trained model, and the animals that it scores."""
