// bayes_annot.Binormal, with its priors and its partly centred effects.
// Each annotator's table is worked out once, and the loop over ratings only adds up its entries.
functions {
  // (class, level), from the separation, asymmetry, leniency and gap effects.
  matrix level_probabilities(row_vector effects, matrix gap_basis, matrix steps) {
    int K = cols(gap_basis) + 2;
    row_vector[K - 1] thresholds = exp(effects[4:] * gap_basis) * steps - effects[3];
    matrix[2, K] table;
    for (z in 1:2) {
      real side = 2 * z - 3;
      row_vector[K - 1] below = Phi((thresholds - side * effects[1] / 2) * exp(-side * effects[2]));
      table[z] = append_col(below, 1) - append_col(0, below);
    }
    return table;
  }

  row_vector effects_of(row_vector raw, row_vector typical, row_vector spread, real centring) {
    return typical + (raw - centring * typical) .* spread ^ (1 - centring);
  }
}
data {
  int N, I, J, K, G;
  array[N] int item, annotator, rating;
  array[K + 1] int kind;
  vector[2] prevalence_prior;
  row_vector[K + 1] typical_mean, typical_sd;
  row_vector[G] median_spread, log_spread_sd;
  vector[J] centring;
  matrix[K - 2, K - 2] gap_basis;
  matrix[K - 2, K - 1] steps;
}
parameters {
  real<lower=0, upper=1> prevalence;
  row_vector[K + 1] typical;
  row_vector<lower=0>[G] spread;
  array[J] row_vector[K + 1] raw;
}
model {
  array[J] matrix[2, K] log_table;
  array[I] real negative = rep_array(log1m(prevalence), I);
  array[I] real positive = rep_array(log(prevalence), I);
  prevalence ~ beta(prevalence_prior[1], prevalence_prior[2]);
  typical ~ normal(typical_mean, typical_sd);
  spread ~ lognormal(log(median_spread), log_spread_sd);
  for (j in 1:J) {
    raw[j] ~ normal(centring[j] * typical, spread[kind] ^ centring[j]);
    log_table[j] = log(level_probabilities(effects_of(raw[j], typical, spread[kind], centring[j]), gap_basis, steps));
  }
  for (n in 1:N) {
    negative[item[n]] += log_table[annotator[n], 1, rating[n]];
    positive[item[n]] += log_table[annotator[n], 2, rating[n]];
  }
  for (i in 1:I) {
    target += log_sum_exp(negative[i], positive[i]);
  }
}
generated quantities {
  vector[J] auc;
  for (j in 1:J) {
    matrix[2, K] table = level_probabilities(effects_of(raw[j], typical, spread[kind], centring[j]), gap_basis, steps);
    auc[j] = dot_product(table[2], cumulative_sum(table[1]) - table[1] / 2);
  }
}
