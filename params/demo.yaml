# A small synthetic corpus that the project generates. No download; its figures say nothing about real reviews.
profile: demo
corpus: demo
notebooks: null
seeds: [0]
jobs: 1
device: cpu  # on a GPU the stand-ins would round differently from the stored run
domains: [novels, films, games, gadgets]
theory_domains: [novels, films, games, gadgets]
table2_pairs: [[novels, films], [novels, games], [novels, gadgets]]
table3_pairs: [[novels, films], [novels, games]]
table4_pairs: [[novels, films]]
tuning_domain: gadgets
hidden: 12
channels: 8
epochs: 8
learning_rate: 0.02
finetune_rate: 0.005
stride: 0.1
bert_checkpoint: untrained
bert_rate: 0.005
sets: 3
tries: 3
epsilon_start: 0.4
variance_sample: 64
meta_hidden: 12
meta_chunks: 4
meta_steps: 40
strong_delta_epochs: 14
strong_meta_encoder: 12
strong_meta_steps: 100
strong_meta_rate: 0.02
# Only distillation is tuned, to save time.
delta_epochs: 2
adversarial_epochs: 4
set_training_epochs: 2
strong_set_training_epochs: 2
budgets: [0.2, 0.4]
judges: stand-in
judged_reviews: 40
adaptive_reviews: 15
resamples: 500
blind_delta_epochs: 6
blind_set_training_epochs: 2
encoder: untrained
encoder_reviews: 960
encoder_rate: 0.005
filter_cells: 12
plus_steps: 60
bases: [tfidf, lstm, stand-in]
base_set_reviews: 100
synonym_table: stand-in
masked_lm: stand-in
language_model: stand-in
tune_updates: 10
shield_samples: 9
strengths: [0.2]
readings: [counter-fitted swaps]
