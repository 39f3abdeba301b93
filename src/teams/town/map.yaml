# `.` is the street and `#` is in the way. Each letter is a place.
map:
  - "########################################"
  - "#AAAAA#BBBBB#..#hhhhh#iiiii#..#SSSSSSSS#"
  - "#AAAAA#BBBBB#..#hhhhh#iiiii#..#SSSSSSSS#"
  - "#AAAAA#BBBBB#..#hhhhh#iiiii#..#SSSSSSSS#"
  - "###.#####.###..###.#####.###..####.#####"
  - "#......................................#"
  - "#......................................#"
  - "###.####..###.#####..GGGGGGGGGG..###.###"
  - "#LLLLLL#..#CCCCCCC#..GGGGGGGGGG..#jjjjj#"
  - "#LLLLLL#..#CCCCCCC#..GGGG##GGGG..#jjjjj#"
  - "#LLLLLL#..#CCCCCCC#..GGGGGGGGGG..#jjjjj#"
  - "########..#########..GGGGGGGGGG..#######"
  - "#......................................#"
  - "#......................................#"
  - "###.#####.###..MMMMMMMM..###.#####.#####"
  - "#kkkkk#lllll#..MMMMMMMM..#WWWWW#IIIIIII#"
  - "#kkkkk#lllll#..MMMMMMMM..#WWWWW#IIIIIII#"
  - "#kkkkk#lllll#..MMMMMMMM..#WWWWW#IIIIIII#"
  - "########################################"
# What others see of someone there is `doing`, and never that person's own plan.
places:
  A: {name: the bakery, doing: busy at the ovens and the counter}
  B: {name: the surgery, doing: in the waiting room}
  C: {name: the cafe, doing: having coffee}
  G: {name: the green, doing: out for a stroll}
  I: {name: the inn, doing: at the bar}
  L: {name: the library, doing: among the shelves}
  M: {name: the market, doing: among the stalls}
  S: {name: the school, doing: in a classroom}
  W: {name: the boatyard, doing: working on a boat}
  h: {name: Heron House, doing: at home}
  i: {name: Ivy Cottage, doing: at home}
  j: {name: Juniper Lodge, doing: at home}
  k: {name: Kiln Row, doing: at home}
  l: {name: Lantern Yard, doing: at home}
