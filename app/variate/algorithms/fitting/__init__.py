"""Maximum likelihood, for any distribution and any number of data sets at once.

`fit` is the entry. A `template` says which parameters are free. The data are split into `groups`,
pass `screening`, and become `rows`. A family's `closed_form` is tried first. Otherwise the `search`
runs `newton` on the `objective` from several `starts`, and steps along the `knots` of a parameter
in which the likelihood is not smooth. The `analysis` of a maximum gives its standard errors, with
`profile` intervals and `diagnostics` on request, and the `result` holds them.
"""
