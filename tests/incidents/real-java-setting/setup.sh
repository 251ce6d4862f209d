# shellcheck shell=bash
config code --from-literal 'Main.java=public class Main {
  static final int PORT = Integer.parseInt(System.getenv("PORT"));
  public static void main(String[] arguments) { System.out.println("listening on " + PORT); }
}'
real api java:17 'args: [java, -XX:TieredStopAtLevel=1, /app/Main.java], env: [{name: PORT, value: eighty}],
  volumeMounts: [{name: code, mountPath: /app}]' 'volumes: [{name: code, configMap: {name: code}}]'
crashed api
