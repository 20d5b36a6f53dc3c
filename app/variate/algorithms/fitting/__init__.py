"""Maximum likelihood, for any distribution and any number of data sets at once.

A `plan` is the entry. Its `template` says what is free. The `data` are split into `groups`,
pass `screening`, and become `rows`. A family's `closed_form` is tried first. Otherwise the `search`
runs `newton` on the `objective` from several `starts`, and steps along the `knots` of any
parameter that `breaks` its smoothness. The `analysis` of a maximum gives its standard errors, with
`profile` intervals and `diagnostics` on request, and the `result` or `batch_result` holds them
with the `criteria`. A family with vector parameters has its own estimator instead, which `events`
runs and `event_result` holds.

A profile is traced by searches of a `pulled` likelihood, which a family may have `straightened`,
and checked from `profile_starts`.

A mixture's weights lie on a `simplex`, and its `components` give further starts. Parameters that
are `integers` have a search of their own. A closed form that is used often is `compiled`. A peak
between two ends is also tried in its `corners`, and if it is a kink, on a `shortlist` of knots.
"""
