_target_: my_methods.Counting
file: ${hydra:runtime.output_dir}/bare.txt
