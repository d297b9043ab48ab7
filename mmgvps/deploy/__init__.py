"""Making a trained model fast, and exporting it."""
