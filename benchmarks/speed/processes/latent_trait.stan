// The ratings' part of bayes_annot.LatentTrait, with its priors, its grid and its partly centred effects.
// Without gold the link follows its prior, so it is drawn afterwards. Items with the same ratings share a row.
functions {
  matrix effects_of(matrix raw, row_vector typical, row_vector spread, vector centring) {
    return rep_matrix(typical, rows(raw)) + (raw - centring * typical) .* exp((1 - centring) * log(spread));
  }
}
data {
  int N, I, J, K, G, S;
  vector[N] times;
  array[N] int cell;
  array[I + 1] int start;
  vector[I] weight;
  row_vector[S] nodes;
  array[K] int kind;
  row_vector[K] typical_mean, typical_sd;
  row_vector[G] median_spread, log_spread_sd;
  real narrowest, balance_sd;
  vector[2] separation_prior;
  vector[J] centring;
  matrix[K - 2, K - 2] gap_basis;
  matrix[K - 2, K - 1] steps;
}
parameters {
  real trait_separation, trait_balance;
  row_vector[K] typical;
  row_vector<lower=0>[G] spread;
  matrix[J, K] raw;
}
model {
  // An annotator's effects are the acuity, the leniency, the spacing and the pattern.
  matrix[J, K] own = effects_of(raw, typical, spread[kind], centring);
  matrix[J, K - 1] thresholds = rep_matrix(-own[:, 2], K - 1);
  if (K > 2) {
    thresholds += exp(own[:, 3:] * gap_basis) * steps;
  }
  thresholds = diag_pre_multiply(cosh(own[:, 1]), thresholds);
  matrix[J, S] perceived = sinh(own[:, 1]) * nodes;
  matrix[J, S] below = rep_matrix(0, J, S);
  matrix[K * J, S] log_table;
  for (k in 1:(K - 1)) {
    matrix[J, S] next = 0.5 * erfc((perceived - rep_matrix(thresholds[:, k], S)) / sqrt2());
    log_table[((k - 1) * J + 1):(k * J)] = log(next - below + 1e-300);
    below = next;
  }
  log_table[((K - 1) * J + 1):] = log(1 - below + 1e-300);

  real between = (1 - narrowest ^ 2) * inv_logit(2 * trait_separation);
  real upper_share = inv_logit(trait_balance);
  row_vector[S] density = upper_share * exp(-square(nodes - sqrt(between)) / (2 - 2 * between))
    + (1 - upper_share) * exp(-square(nodes + sqrt(between)) / (2 - 2 * between)) + 1e-280;
  matrix[I, S] scores;
  for (s in 1:S) {
    scores[:, s] = csr_matrix_times_vector(I, K * J, times, cell, start, log_table[:, s]);
  }
  target += weight' * log(exp(scores) * (density / sum(density))');

  trait_separation ~ normal(separation_prior[1], separation_prior[2]);
  trait_balance ~ normal(0, balance_sd);
  typical ~ normal(typical_mean, typical_sd);
  spread ~ lognormal(log(median_spread), log_spread_sd);
  to_vector(raw) ~ normal(to_vector(centring * typical), to_vector(exp(centring * log(spread[kind]))));
}
generated quantities {
  matrix[J, K] effects = effects_of(raw, typical, spread[kind], centring);
}
