"""The option `find`: a short recipe for each thing."""
