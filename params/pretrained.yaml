# Pretrained targets, independent attackers and hardening, on real reviews, with three seeds.
profile: pretrained
corpus: fdu-mtl
notebooks: ["12", "13"]
portable: true
table3_pairs: [[electronics, kitchen_housewares], [books, dvd]]
defenses: [none, adversarial_training, distillation, set_training, learn2weight, learn2weight_plus]
short_test: 500  # of which an attacker keeps about 400
judged_reviews: 200
shield_share: null
bfloat16: true
