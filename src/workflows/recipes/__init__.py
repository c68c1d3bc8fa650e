"""`recommend`: the cheapest inputs that give the wanted outputs."""
