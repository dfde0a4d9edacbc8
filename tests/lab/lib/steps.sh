# shellcheck shell=bash
# Builds the lab: which steps there are, and what each depends on.

# build_of STEP: the name of its directory, which changes with its inputs.
build_of() { basename "$(readlink "$CURRENT/$1")"; }

# step NAME INPUT...: runs build/NAME.sh in a new directory, unless these inputs have one.
step() {
  local name=$1 directory started=$SECONDS
  shift
  directory=$BUILDS/$name-$(fingerprint "build/$name.sh" "$@")
  if [[ ! -e $directory/.complete ]]; then
    say "building $name"
    rm -rf --one-file-system "$directory"
    mkdir "$directory"
    if ! run_step "$name" "$directory" &>"$directory.log"; then
      tail -n 20 "$directory.log" >&2
      die "building $name failed after $((SECONDS - started)) s; see $directory.log"
    fi
    rm -rf --one-file-system "$directory.log" "$directory/scratch"
    touch "$directory/.complete"
  fi
  ln -sfn "$directory" "$CURRENT/.next"
  mv -T "$CURRENT/.next" "$CURRENT/$name"
}

# In a mount namespace of its own, so that an interrupted step leaves no mount on the host.
run_step() (
  cd "$2" && mkdir scratch && exec unshare --mount bash "$LAB_SOURCE/build/$1.sh" 9<&-
)

build_steps() {
  local keys apt=(lib/apt.sh "$MACHINE_SUITE") images
  step keys
  keys=$(build_of keys)
  step tools "$HELM_VERSION" "$CNI_PLUGINS_VERSION"
  step kubernetes "${KUBERNETES_VERSIONS[@]}"

  step debian "${apt[@]}" "${MACHINE_PACKAGES[@]}"
  step machine-root machine/root "$(build_of debian)" "$keys" "$(uname -r)"

  apt+=(lib/repository.sh "$keys")
  step debian-repository "${apt[@]}" packages/debian "$(build_of debian)" "${MIRRORED_PACKAGES[@]}"
  step docker-repository "${apt[@]}" packages/docker "$CONTAINERD_SUITE"
  step kubernetes-repository "${apt[@]}" packages/kubernetes \
    "$(build_of kubernetes)" "$(build_of tools)"

  step image-parts lib/apt.sh "$MACHINE_SUITE" "$ETCD_SUITE"
  images=(build/publish.py "$(build_of image-parts)")
  step kubernetes-images "${images[@]}" images/kubernetes \
    "$(build_of kubernetes)" "$(build_of tools)"
  step stand-ins "${images[@]}" images/stand-ins www
  step apps "${images[@]}" apps
}

# One fingerprint of everything spares the usual call those of the single steps.
ensure_built() {
  local wanted
  wanted=$(fingerprint . "${KUBERNETES_VERSIONS[@]}" "$(uname -r)")
  [[ $(cat "$CURRENT/.stamp" 2>/dev/null) != "$wanted" ]] || return 0
  mkdir -p "$BUILDS" "$CURRENT" "$DOWNLOADS"
  rm -f "$CURRENT/.stamp"
  install_host_packages
  build_steps
  echo "$wanted" >"$CURRENT/.stamp"
}

# Only when the lab is down: a machine keeps the root that it was launched from.
remove_old_builds() {
  local directory name
  for directory in "$BUILDS"/*; do
    name=${directory##*/}
    [[ $(build_of "${name%-*}") == "$name" ]] || rm -rf --one-file-system "$directory"
  done
}
