"""From a request and its data to a trained model."""
