# Stands in for git in the sandbox, where the repository's config is read-only. git_config.py puts before it:
# $git, $own (this script's folder), $temp, and $repositories (the git folders whose config pith writes).
#
# A command that may write the config runs in a mirror of the git folder: links to all but HEAD and the config,
# which are copies. The new config then goes to pith, which saves it if it is harmless.

PATH=${PATH//"$own:"/}
options=() words=("$@")
while [[ $1 == -* ]]; do
    case $1 in
        -C | -c) options+=("$1" "$2") && shift ;;
        --git-dir* | --work-tree* | --bare) exec "$git" "${words[@]}" ;;
    esac
    shift
done
case $1 in
    branch | checkout | switch | remote | config) ;;
    push | pull | fetch) [[ " $* " =~ \ (-[a-z]*u[a-z]*|--set-up[a-z]*)\  ]] || exec "$git" "${words[@]}" ;;
    *) exec "$git" "${words[@]}" ;;
esac
{ read -r common && read -r folder && read -r top; } < <(
    "$git" "${options[@]}" rev-parse --path-format=absolute --git-common-dir --git-dir --show-toplevel 2>/dev/null
) || exec "$git" "${words[@]}"
name=pith-$$-$RANDOM mirror=
for repository in "${!repositories[@]}"; do
    [[ ${repositories[repository]} == "$common" && $folder/ == "$common"/* ]] && mirror=$common/$name && break
done
[[ $mirror ]] && mkdir "$mirror" 2>/dev/null || exec "$git" "${words[@]}"

shopt -s nullglob
linked=()
for path in "$common"/*; do
    case ${path##*/} in HEAD | config | pith-* | *.lock) ;; *) linked+=("$path") ;; esac
done
cp "$common/HEAD" "$common/config" "$mirror" && ln -s "${linked[@]}" "$mirror" || { rm -rf "$mirror"; exit 128; }
head=$(<"$mirror/HEAD") config=$(<"$mirror/config")

save_config() {
    local answer="pith did not answer"
    if [[ $(<"$common/config") != "$config" ]]; then
        answer="it was changed meanwhile"
    elif cp "$mirror/config" "$temp/$name.config" && mkfifo "$temp/$name.answer"; then
        { echo "$repository $name" 1<>"$own/requests" && read -r -t 30 answer; } <>"$temp/$name.answer"
    fi
    rm -f "$temp/$name".*
    [[ $answer == saved ]] || { echo "error: $common/config was not changed: $answer" >&2; return 1; }
}

finish() {
    local status=$?
    for path in "${linked[@]}"; do # such as MERGE_HEAD, once git has removed it
        [[ -L $mirror/${path##*/} || -e $mirror/${path##*/} ]] || rm -f "$path"
    done
    [[ $(<"$mirror/HEAD") == "$head" ]] && rm "$mirror/HEAD"
    for path in "$mirror"/*; do
        [[ -L $path || $path == */config || $path == *.lock ]] || mv -f "$path" "$common/"
    done
    [[ $(<"$mirror/config") == "$config" ]] || save_config || status=1
    rm -rf "$mirror"
    exit "$status"
}
trap finish EXIT
trap 'exit 143' HUP INT TERM
[[ $folder == "$common" ]] || export GIT_COMMON_DIR=$mirror
GIT_DIR=$mirror${folder#"$common"} GIT_WORK_TREE=$top "$git" "${words[@]}"
