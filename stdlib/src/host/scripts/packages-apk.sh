# shellcheck shell=sh
# As packages-apt.sh, for apk. A package is held by an exact version in the world file.

apk_list() {
  awk -v OFS='\t' '
    function flush() {
      gsub(/=[^ ]*/, "", field["p"])
      gsub(/ /, ", ", field["p"])
      if (field["P"] != "") print field["P"], field["A"], (field["P"] in held ? "hi" : "ii"), field["V"], field["p"]
      split("", field)
    }
    FILENAME ~ /world$/ { if (sub(/(@[^=]*)?=.*/, "")) held[$0]; next }
    /^$/ { flush() }
    /^[PAVp]:/ { field[substr($0, 1, 1)] = substr($0, 3) }
    END { flush() }' /etc/apk/world /lib/apk/db/installed
}

apk_install() {
  shift 2
  for package; do
    shift
    case $package in *\*)
      version=${package#*=}
      version=${version%\*}
      package=${package%%=*}~${version%[.-]}
      ;;
    esac
    set -- "$@" "$package"
  done
  apk --update-cache --wait 600 add "$@"
}

apk_hold() {
  apk --wait 600 add "$@"
}

apk_remove() {
  purge=$1
  shift
  apk --wait 600 ${purge:+--purge} del "$@"
}
