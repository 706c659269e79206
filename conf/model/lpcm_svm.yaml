_target_: linkprob.prediction.svm.LPCMSVM
features: all # or P
kernel: rbf # or linear
C: auto
width: auto
class_weight: null # or balanced
metric: hinge # accuracy, balanced_accuracy, auc or average_precision
cross_fit: 0 # or a number of folds
self_links: false
max_pairs: 5000
dim: 2 # or auto, by BIC
clusters: auto
degree_effects: false
missing_share: 0.1 # of the true links; for the probabilities of missing links
