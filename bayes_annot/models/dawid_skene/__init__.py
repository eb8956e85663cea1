"""The model of Dawid and Skene."""
