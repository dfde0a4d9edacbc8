# shellcheck shell=sh
# PATH: prints the name, status and SHA-256 of the file, or of each one in the directory, on three lines.
describe() {
  printf '%s\n' "$1"
  hl_stat '%s %a %u %g %U %G' '%z %Mp%Lp %u %g %Su %Sg' "$2" && hl_sha256 <"$2"
}

if [ -f "$1" ]; then
  describe ./ "$1"
elif [ -d "$1" ]; then
  cd "$1" && names=$(find . -type f) || exit
  printf '%s\n' "$names" | while IFS= read -r name; do [ -z "$name" ] || describe "$name" "$name" || exit; done
else
  echo absent
fi
