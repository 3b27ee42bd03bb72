# Compute an agreement's ICCs again in R, from its outlines.csv, and print how far they are from its icc.csv.
#
#     Rscript benchmarks/icc_in_r.R AGREEMENT_FOLDER
#
# A complete design goes to psych's analysis of variance, which must agree to rounding error. An incomplete one goes to
# lme4's restricted maximum likelihood, which is another estimator and can only be close.

folder <- commandArgs(trailingOnly = TRUE)[1]
ours <- read.csv(file.path(folder, "icc.csv"))
outlines <- read.csv(file.path(folder, "outlines.csv"), check.names = FALSE, colClasses = c(left_out = "character"))
outlines <- outlines[outlines$left_out == "", ]
two_way <- ours$form[1] == "ICC(2,1)"

gaps <- list()
for (row in which(!is.na(ours$icc))) {
  values <- na.omit(data.frame(
    value = c(scale(outlines[[ours$feature[row]]])),
    nodule = paste(outlines$patient, outlines$scan, outlines$nodule),
    reader = as.character(outlines$reader)
  ))
  values <- values[values$nodule %in% values$nodule[duplicated(values$nodule)], ]
  table <- tapply(values$value, values[c("nodule", "reader")], mean)
  if (anyNA(table)) {
    model <- if (two_way) value ~ (1 | nodule) + (1 | reader) else value ~ (1 | nodule)
    parts <- as.data.frame(lme4::VarCorr(suppressMessages(lme4::lmer(model, values))))
    gaps$lme4 <- c(gaps$lme4, abs(parts$vcov[parts$grp == "nodule"] / sum(parts$vcov) - ours$icc[row]))
  } else {
    theirs <- psych::ICC(table, lmer = FALSE)$results[1 + two_way, c("ICC", "lower bound", "upper bound")]
    gaps$psych <- c(gaps$psych, max(abs(unlist(theirs) - unlist(ours[row, c("icc", "icc_low", "icc_high")]))))
  }
}
for (name in names(gaps)) {
  gap <- gaps[[name]]
  cat(sprintf("%s: %d ICCs differ by a median of %.2g and at most %.2g\n", name, length(gap), median(gap), max(gap)))
}
