"""The empirical ROC model of Raykar and Yu."""
