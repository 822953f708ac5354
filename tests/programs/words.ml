(* Sorts and counts words in maps and lists. The argument is the number of rounds. *)
module Counts = Map.Make (String)

let[@inline never] count_words (words : string list) : int Counts.t =
  let bump = function None -> Some 1 | Some n -> Some (n + 1) in
  List.fold_left (fun counts word -> Counts.update word bump counts) Counts.empty words

let[@inline never] round (seed : int) : int =
  Random.init seed;
  let words = List.init 10000 (fun _ -> Printf.sprintf "%x" (Random.int 16384)) in
  Counts.cardinal (count_words (List.sort compare words)) + 1

let () =
  let total = ref 0 in
  for seed = 1 to int_of_string Sys.argv.(1) do
    total := !total + round seed
  done;
  print_int !total
