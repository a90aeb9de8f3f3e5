# Every cell of Tables 2 to 4 on real reviews, and every claim.
# What is not set here has the default that docs/parameters.md lists.
profile: paper
corpus: fdu-mtl
notebooks: ["00", "01", "02", "03", "04", "05", "06", "07", "08", "09", "10", "11"]
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]  # for Tables 2 and 3; the rest takes the first three
portable: true
architectures: [bert, lstm, gru, cnn, logreg]
# BERT in full: every layer, all the reviews, and the paper's rule for stopping.
bert_tokens: 128
bert_layers: null
bert_train_reviews: null
bert_test_reviews: null
bert_epochs: 3
bert_stop_loss: 0.5
bert_rate: 3.0e-5
bfloat16: true
