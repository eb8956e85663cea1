"""The model of classes whose items can look alike."""
