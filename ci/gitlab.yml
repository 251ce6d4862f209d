# Jobs for GitLab CI to extend. docs/ci.md has an example.
#
#   ASHORE_IMAGE       The container image of Ashore
#   ASHORE_ARGUMENTS   What follows the command. Quotes group words, and nothing is expanded

.ashore:
  image: {name: $ASHORE_IMAGE, entrypoint: [""]}
  script:
    # xargs only splits the words: as their runner, it would hide Ashore's exit code.
    - printf '%s\n' "$ASHORE_ARGUMENTS" | xargs printf '%s\n' >.ashore-words
    - set -- && while IFS= read -r word; do [ -z "$word" ] || set -- "$@" "$word"; done <.ashore-words && rm .ashore-words
    - >-
      ashore "$ASHORE_COMMAND" "$@"
      --report junit=ashore-junit.xml --report codequality=ashore-codequality.json --report markdown=ashore.md
  artifacts:
    when: always
    paths: [ashore.md]
    reports: {junit: ashore-junit.xml, codequality: ashore-codequality.json}

.ashore-plan:
  extends: .ashore
  variables: {ASHORE_COMMAND: plan}
  rules: [{if: $CI_PIPELINE_SOURCE == "merge_request_event"}]

.ashore-apply:
  extends: .ashore
  variables: {ASHORE_COMMAND: apply}
  interruptible: false
  rules: [{if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH}]

# It reads the commit that the first environment runs, which may be an older one.
.ashore-promote:
  extends: .ashore
  variables: {ASHORE_COMMAND: promote, GIT_DEPTH: "0"}
  interruptible: false
  rules: [{if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH, when: manual}]
