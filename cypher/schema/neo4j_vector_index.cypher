// Without quantisation, a score is exactly (1 + cosine) / 2. Zero vectors are left out of the index.
CREATE VECTOR INDEX <name> IF NOT EXISTS FOR (n:<label>) ON n.embedding
OPTIONS {indexConfig: {
  `vector.dimensions`: <size>, `vector.similarity_function`: 'cosine', `vector.quantization.enabled`: false
}}
