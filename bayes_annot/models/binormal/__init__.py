"""The binormal model of Raykar and Yu."""
