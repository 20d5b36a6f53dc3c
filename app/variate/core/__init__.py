"""What a family's author needs: parameters, constraints, support and the formulas' interface."""
