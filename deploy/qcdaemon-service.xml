<!-- UNTESTED: a recipe for a Windows service under the WinSW wrapper. docs/install.md has the steps. -->
<service>
  <id>qcdaemon</id>
  <name>qcdaemon</name>
  <description>Iron assay by ATR-FTIR</description>
  <executable>C:\qcdaemon\.venv\Scripts\qcdaemon.exe</executable>
  <arguments>run --config C:\qcdaemon\site\qcdaemon.toml</arguments>
  <startmode>Automatic</startmode>
  <onfailure action="restart" delay="5 sec"/>
  <stoptimeout>30 sec</stoptimeout>
  <log mode="roll-by-size"/>
</service>
