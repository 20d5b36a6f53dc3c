"""The Kullback-Leibler divergence: in closed form, or else by quadrature or summation."""
