# The settings of each built-in config. template.jinja has the parts that they share.
# After editing either file, run: python scripts/generate_configs.py
#
# `<<: *name` copies the settings that `&name` marks. Keys beside it override them.

bilstm:
  description: |
    Word embeddings, word shapes and a character CNN under a BiLSTM-CRF.
    It needs no download.
  tagger: &bilstm_tagger
    width: 64
    depth: 1
    hidden_width: 0
    mixed_precision: true
    neighbour_loss: 0.15
  word_encoder:
    <<: &word_encoder
      word_width: 64
      shape_width: 16
      characters: cnn
      character_width: 24
      character_filters: 64
      word_dropout: 2.0
      use_vectors: false
      train_vectors: false
      vector_dropout: 0.05
      prune_vectors: 0
    max_words: 0
  dropout: 0.25
  batcher:
    <<: &batcher
      words: 1000
      empty_share: 0.25
      swap: 0.5
      retokenize: 0.5
      recase: 0.1
      join: 0.3
      line_ends: 0.25
    words: 1500
    hyphenate: 0.0
    recase_names: 0.0
    layouts: 0.05
  optimizer: &optimizer {L2: 0.1, grad_clip: 5.0}
  schedule: &schedule
    "@schedules": spacy_crf_ner.warmup_and_decay.v1
    rate: 0.012
    warmup: 0.0
    total_steps: 0
  plan:
    <<: &plan
      min_steps: 1000
      max_steps: 6000
      max_words: 24000000
      evaluations: 10
      patience: 5
      gpu_batch_factor: 4
    epochs: [16, 28]
    target_words: 3200000

bilstm_vectors:
  description: A BiLSTM-CRF on pretrained word vectors. It needs paths.vectors.
  tagger: {width: 128, depth: 1, mixed_precision: true, neighbour_loss: 0.0}
  word_encoder: {<<: *word_encoder, word_width: 0, use_vectors: true}
  dropout: 0.4
  batcher: {<<: *batcher, swap: 0.25, layouts: 0.05}
  optimizer: *optimizer
  schedule: {<<: *schedule, rate: 0.004}
  plan: {<<: *plan, epochs: 22, gpu_batch_factor: 1}

english: &english
  description: |
    For English. It starts from the weights of the model in this package, with a new
    output layer for the labels of the training data.
  pretrained: spacy_crf_ner
  output_transfer: 1.0
  tagger: {<<: *bilstm_tagger, width: 128, hidden_width: 128, neighbour_loss: 0.0}
  word_encoder:
    {<<: *word_encoder, word_width: 32, max_words: 20000, vector_dropout: 0.0}
  word_table: {architecture: WordTable.v1, dropout: 0.1}
  dropout: 0.3
  batcher:
    <<: *batcher
    swap: 0.25
    hyphenate: 0.15
    recase_names: 0.03
    rename: 0.1
    names: null
    layouts: 0.05
  optimizer: *optimizer
  schedule: {<<: *schedule, rate: 0.004, warmup: 0.02}
  plan:
    <<: *plan
    epochs: [6, 16]
    target_words: 1000000
    min_steps: 300
    evaluations: 5
    patience: 3
    gpu_batch_factor: 1

multilingual:
  <<: *english
  description: |
    For any language. It starts from the weights of the multilingual model in this
    package, with a new output layer for the labels of the training data.
  pretrained: multilingual
  lang: xx
  word_table: {architecture: PieceTable.v1}

lample:
  description: The BiLSTM-CRF of Lample et al., 2016. paths.vectors is optional.
  tagger: {width: 100, depth: 1, mixed_precision: false, neighbour_loss: 0.0}
  word_encoder:
    <<: *word_encoder
    word_width: 100
    shape_width: 0
    characters: lstm
    character_width: 25
    character_filters: 50
    word_dropout: 1.0
    use_vectors: null
    train_vectors: true
    vector_dropout: 0.0
  dropout: 0.5
  batcher: {<<: *batcher, words: 600, empty_share: 1.0, swap: 0.0, recase: 0.0}
  optimizer: {<<: *optimizer, L2: 0.0}
  schedule: {"@schedules": compounding.v1, start: 0.008, stop: 0.0, compound: 0.9994}
  plan: {<<: *plan, epochs: 16, patience: 3, gpu_batch_factor: 1}

elmo:
  description: |
    ELMo, concatenated with the word encoder, under a BiLSTM-CRF. It needs the `elmo`
    extra, paths.elmo_options and paths.elmo_weights. paths.vectors is optional.
  tagger: {width: 200, depth: 1, mixed_precision: false}
  elmo: true
  word_encoder: {<<: *word_encoder, use_vectors: null}
  dropout: 0.5
  batcher: {<<: *batcher, swap: 0.1}
  optimizer: *optimizer
  schedule: {<<: *schedule, rate: 0.002}
  plan: {<<: *plan, epochs: 10, gpu_batch_factor: 1}

transformer: &transformer
  description: A Hugging Face encoder under a CRF. It needs the `transformers` extra.
  tagger: {width: 96, depth: 0}
  rate_factors: {head_rate_factor: 20.0, transitions_rate_factor: 200.0}
  transformer: {window: 512, batch_pieces: null, frozen: false, mixed_precision: true, cuda_graphs: false}
  dropout: 0.1
  batcher:
    <<: *batcher
    words: 400
    empty_share: 1.0
    swap: 0.05
    recase: 0.05
    join: 0.4
    line_ends: 0.15
    whole: 0.6
    layouts: 0.05
  optimizer: {L2: 0.01, grad_clip: 1.0}
  schedule: {<<: *schedule, rate: 0.00005, warmup: 0.1}
  plan:
    epochs: 3
    min_steps: 300
    max_steps: 25000
    max_words: 10000000
    evaluations: 5
    patience: 3
    gpu_batch_factor: 4

transformer_bilstm:
  <<: *transformer
  description: >-
    A Hugging Face encoder under a BiLSTM-CRF. It needs the `transformers` extra.
  tagger: {width: 128, depth: 1, mixed_precision: false}
